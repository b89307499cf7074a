# For .pre-commit-config.yaml, where `tools` is on PATH.
repos:
  - repo: local
    hooks:
      - id: tools-validate
        name: validate tool and trigger definitions
        entry: tools validate --strict
        language: system
        files: (^|/)((tools|triggers|tests)\.d/.*\.ya?ml|tools\.yaml)$
        pass_filenames: false
