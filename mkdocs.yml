# The site that `./dev docs` builds. docs/development.md says how the reference is made.
site_name: statekit
site_dir: build/site
strict: true
use_directory_urls: false # The pages then also open from the disk.

nav:
  - Home: index.md
  - Start:
      - install.md
      - tutorial-pytorch.md
      - tutorial-cpp.md
  - Guides:
      - In Python:
          - Saving and loading: python.md
          - pytorch.md
          - classes.md
          - training.md
          - formats.md
          - Reading a part: opening.md
          - Object stores: object-stores.md
          - command-line.md
      - In C++:
          - Saving and loading: saving.md
          - reflection.md
          - Adopting: adopting.md
          - Loading models: loading-models.md
          - tensors.md
          - adapters.md
          - values.md
      - Between the two:
          - binding.md
          - nanobind.md
          - runtime.md
          - converters.md
      - In production:
          - safety.md
          - performance.md
  - Reference:
      - Overview: reference/index.md
      - Rules:
          - reference/terms.md
          - reference/options.md
          - reference/errors.md
          - reference/files.md
          - reference/types-in-python.md
          - reference/types-in-cpp.md
          - Tensors: reference/tensor-rules.md
          - Partial reads: reference/opening-rules.md
          - URLs: reference/url-rules.md
          - Background and distributed saves: reference/training-rules.md
          - Command line: reference/command-rules.md
          - Bindings: reference/binding-rules.md
          - Runtime objects: reference/runtime-rules.md
          - Operators and converters: reference/converter-rules.md
      - Formats:
          - Suffixes, safetensors and others: reference/format-rules.md
          - pickle-formats.md
          - model-formats.md
          - format.md
      - Python API:
          - Saving and loading: reference/python-saving.md
          - Classes and records: reference/python-classes.md
          - Tensors: reference/python-tensors.md
          - Runtime objects: reference/python-runtime.md
          - Converters: reference/python-converters.md
          - Errors: reference/python-errors.md
      - C++ API:
          - Saving and loading: reference/cpp-saving.md
          - Formats: reference/cpp-formats.md
          - Reflection: reference/cpp-reflection.md
          - Tensors: reference/cpp-tensors.md
          - Values: reference/cpp-values.md
          - Runtime objects: reference/cpp-runtime.md
          - Bindings: reference/cpp-bindings.md
          - Converters: reference/cpp-converters.md
          - Errors and macros: reference/cpp-errors.md
  - Contributing:
      - architecture.md
      - development.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# Web fonts, `repo_url`, Mermaid and the `offline` plugin would each fetch from another host.
theme:
  name: material
  custom_dir: tools/site/theme
  font: false
  features: [navigation.tabs, navigation.sections, toc.follow, content.code.copy]
extra_css: [reference.css]

markdown_extensions:
  - attr_list
  - md_in_html
  - sane_lists
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # As GitHub's.

hooks:
  - tools/site/cpp_reference.py
  - tools/site/links.py

plugins:
  - search:
      separator: '[\s\-,:!=\[\](){}<>"`/.;&*]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [tools/site/python_reference.py]
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            group_by_category: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_signature_annotations: true
            signature_crossrefs: true
            overloads_only: true
            show_if_no_docstring: true
            show_object_full_path: true
            show_root_toc_entry: false
            show_source: false
