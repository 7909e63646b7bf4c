"""Checks the site that `./dev docs` has built, whose folder is in STATEKIT_SITE."""

import json
import os
import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from public_names import cpp_names, names_in_header, python_names

SITE = Path(os.environ["STATEKIT_SITE"])


@pytest.fixture(scope="module")
def reference():
    pages = sorted(SITE.glob("reference/*.html"))
    return [BeautifulSoup(page.read_text(), "html.parser").article for page in pages]


def entries_in(page):
    """Each name with its own prose, in which no signature, base or member's text counts."""
    for heading in page.select(".doc-heading"):
        contents = heading.find_next_sibling(class_="doc-contents")
        parts = contents.find_all(["p", "ol", "ul"], recursive=False)
        prose = [each for each in parts if not each.get("class") and not each.find("small")]
        yield heading["id"], "".join(each.get_text() for each in prose).strip()
    for enumerator in page.select("td > code[id]"):
        yield enumerator["id"], enumerator.parent.find_next_sibling("td").get_text().strip()


@pytest.fixture(scope="module")
def entries(reference):
    return {name: text for page in reference for name, text in entries_in(page)}


@pytest.mark.parametrize("find", [cpp_names, python_names])
def test_every_public_name_has_an_entry(entries, find):
    missing = sorted(find() - entries.keys())
    assert not missing, f"no page of docs/reference/ has these: {', '.join(missing)}"


def test_every_entry_has_text(entries):
    silent = sorted(name for name, text in entries.items() if not text)
    assert not silent, f"these need a /// comment or a docstring: {', '.join(silent)}"


def test_every_cpp_entry_is_public(entries):
    shown = {name for name in entries if not name.startswith("statekit.")}
    routine = {name for name in shown if re.search(r"::(\w+)::\1$|::operator=$", name)}
    assert shown - routine <= cpp_names()


def test_no_internal_name_is_shown(reference):
    text = " ".join(page.get_text() for page in reference)
    assert not re.findall(r"\S*(?:detail::|_DETAIL_|statekit\._[a-z])\S*", text)


def test_the_search_knows_both_languages():
    index = json.loads((SITE / "search/search_index.json").read_text())
    places = {each["location"].partition("#")[2] for each in index["docs"]}
    assert {"statekit::Tensor::zeros", "statekit.Tensor.numpy", "the-compiled-part"} <= places


def test_nothing_is_fetched_from_another_host():
    fetch = re.compile(r"""(?:\bsrc=|<link\b[^>]*\bhref=|url\(|@import )["']?(?:https?:)?//\S*""")
    files = [*SITE.rglob("*.html"), *SITE.rglob("*.css")]
    assert files
    assert not [found for file in files for found in fetch.findall(file.read_text())]


def test_each_kind_of_cpp_name_is_found():
    header = """
    #define STATEKIT_MACRO 1
    #define STATEKIT_DETAIL_MACRO 1
    namespace statekit {
    namespace detail { struct Hidden { int member; }; }
    class Later;
    template <class T> concept Concept = true;
    template <class T> requires Concept<T> const T& function(const T& value, Options = {});
    template <> struct describe<Later> { static constexpr int version = 1; };
    template <class T> inline constexpr int constant = 1;
    using Alias = int;
    enum class Enum { A, B = 2 };
    class Class {
      int hidden();
     public:
      Class() = default;
      Class(const Class& other);
      struct Inner { int first = 0, second{}; };
      [[nodiscard]] static int* method() { return nullptr; }
      explicit operator bool() const;
      friend bool operator==(const Class&, const Class&) = default;
     private:
      int hidden_;
    };
    }
    """
    found = names_in_header(re.sub(r"^ +", "", header, flags=re.M))
    assert {name.removeprefix("statekit::") for name in found} == {
        *("STATEKIT_MACRO", "Concept", "function", "constant", "Alias", "Enum", "Enum::A"),
        *("Enum::B", "Class", "Class::Inner", "Class::Inner::first", "Class::Inner::second"),
        *("Class::method", "Class::operator bool", "Class::operator=="),
    }
