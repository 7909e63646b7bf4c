"""A real S3 server for the tests: SeaweedFS, which listens and calls on loopback alone."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import psutil

KEY, SECRET = "statekit-test-key", "statekit-test-secret"
HOST = "127.0.0.1"


def find_program():
    """`./dev interop` installs it, and names it in STATEKIT_WEED."""
    return shutil.which(os.environ.get("STATEKIT_WEED", "weed"))


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class S3Server:
    def __init__(self, program, folder: Path):
        services = "master", "volume", "filer", "s3"
        flags = [f"-{name}.port{kind}" for name in services for kind in ("", ".grpc")]
        ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.endpoint = f"http://{HOST}:{ports['-s3.port']}"
        self.options = {"key": KEY, "secret": SECRET, "endpoint_url": self.endpoint}
        self._port = ports["-s3.port"]
        self._log = folder / "log"
        # No flag moves these Unix sockets.
        self._sockets = [
            Path(f"/tmp/seaweedfs-{name}-grpc-{ports[f'-{name}.port.grpc']}.sock")
            for name in services
        ]
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        # Metrics, profiling, IAM, SFTP, WebDAV and the message queue are off unless asked for.
        command = [
            *(program, "server", f"-dir={folder}", "-filer", "-s3", "-s3.config=s3.json"),
            *(f"{flag}={HOST}" for flag in ("-ip", "-ip.bind", "-s3.ip.bind", "-metricsIp")),
            *(f"{flag}={port}" for flag, port in ports.items()),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-s3.iam=false"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *("-master.electionTimeout=500ms", "-master.volumeSizeLimitMB=1024"),
            *("-volume.max=64", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0"),
        ]
        # No flag shortens the 15 seconds after its election, in which it holds back writes.
        # It takes settings from the environment, the home folder and the working folder too.
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command, cwd=folder, env={"HOME": str(folder)}, stdout=log, stderr=log
            )

    def client_environment(self):
        """With these, even a client that is given no options contacts nothing else."""
        return {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
        }

    def addresses(self):
        """Of both ends of all its sockets."""
        sockets = psutil.Process(self._process.pid).net_connections("inet")
        ends = [end for each in sockets for end in (each.laddr, each.raddr) if end]
        return {end.ip.removeprefix("::ffff:") for end in ends}

    def wait_until_ready(self):
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            assert self.addresses() <= {HOST}
            with contextlib.suppress(OSError), socket.create_connection((HOST, self._port)):
                return
            time.sleep(0.1)
        raise RuntimeError(f"SeaweedFS did not start:\n{self._log.read_text()[-4000:]}")

    def stop(self):
        self._process.kill()
        self._process.wait()
        for path in self._sockets:
            path.unlink(missing_ok=True)
