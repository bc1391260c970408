site_name: pgfs
site_description: Buy only the features worth their price, one case at a time.
site_dir: .site
hooks: [docs/.hooks.py]
watch: [pgfs, examples]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}  # numpydoc checks the docstrings, in the tests
            extensions: [docs/.hooks.py]
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

# docs/.hooks.py appends the examples and the reference.
nav:
  - Start:
      - README.md
      - glossary.md
      - references.md
      - changelog.md
  - Tutorials:
      - tutorials/lab-tests.md
      - tutorials/data-vendors.md
      - tutorials/expert-network.md
  - Guide:
      - Networks:
          - acquiring.md
          - decisions.md
          - policies.md
          - several-targets.md
          - networks.md
          - network-files.md
          - inference.md
          - noisy-or.md
          - structures.md
      - Tables:
          - learning.md
          - regression.md
          - own-model.md
          - learning-method.md
          - columns.md
          - published.md
          - instance-wise.md
          - training-cells.md
      - explaining.md
      - serving.md
      - Fairness:
          - fairness.md
          - fairness-method.md
      - Selection:
          - selection.md
          - wrappers.md
          - hierarchy.md
          - streaming.md
      - Running it:
          - command-line.md
          - tables.md
          - scale.md
          - limits.md
      - Contributing:
          - architecture.md
          - extending.md
  - Benchmarks:
      - benchmarks/README.md
      - benchmarks/acquisition.md
      - benchmarks/inference.md
      - benchmarks/network-files.md
      - benchmarks/learning.md
      - benchmarks/published.md
      - benchmarks/selection.md
      - benchmarks/fairness.md
      - benchmarks/commands.md
      - benchmarks/tables.md
