- id: tools-validate
  name: validate tool and trigger definitions
  description: Checks tools.d, triggers.d, tests.d and tools.yaml. Writes nothing and needs no secret.
  entry: tools validate
  language: rust
  files: (^|/)((tools|triggers|tests)\.d/.*\.ya?ml|tools\.yaml)$
  # A change in one file can break another, so the whole workspace is checked.
  pass_filenames: false
