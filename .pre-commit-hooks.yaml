- id: dagc-fmt
  name: dagc fmt
  description: Format .dag files in the canonical style.
  entry: dagc fmt
  language: golang
  files: \.dag$
- id: dagc-check
  name: dagc check
  description: Check .dag files for errors.
  entry: dagc check
  language: golang
  # A change to a library, a query or a data file can break a dag that did not change.
  args: [.]
  pass_filenames: false
  always_run: true
