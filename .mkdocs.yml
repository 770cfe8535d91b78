site_name: neml2-named
site_description: Tensors for solid mechanics in which every axis has a name and a role

theme:
  name: material
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.integrate  # leaves the width of the second sidebar to the code
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Switch to light mode}

extra_css: [style.css]
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

markdown_extensions:
  - attr_list
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'  # so that `mesh.probe(x)` is found by `probe`
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to:
      - solver-files.md
      - how-to/mesh.md
      - how-to/stress.md
      - how-to/test.md
      - how-to/runs.md
      - how-to/texture.md
      - calibration.md
      - how-to/export.md
      - how-to/large.md
      - how-to/axis-mistake.md
  - Notebooks:
      - notebooks/explore_polycrystal.md
      - notebooks/fields_on_a_mesh.md
      - notebooks/export_netcdf.md
      - notebooks/find_axis_bug.md
  - Reference:
      - Values: [glossary.md, values.md, verbs.md, fields.md, units.md, plots.md, viewer.md, debugging.md]
      - Mechanics: [conventions.md, functions.md, meshes.md, locations.md, finite-strain.md, crystals.md]
      - Models: [derivatives.md, torch.md, argonne.md]
      - Solvers' files: [exodus.md, neml2-results.md, vtk.md, xdmf.md, calculix.md, damask.md, tables.md, gathering.md]
      - Saving and converting: [files.md, paraview.md, file-format.md, command-line.md, lazy.md]
  - API: [api/values.md, api/fields.md, api/functions.md, api/mesh.md, api/crystal.md, api/neml2.md, api/debug.md]
  - About: [verification.md, performance.md, comparison.md, xarray-users.md, neml2-users.md, changelog.md, development.md]
