name: A wrong or missing answer
description: cuwhy missed a fault, raised a false alarm, gave wrong advice, or failed.
body:
  - type: textarea
    id: report
    attributes:
      label: cuwhy's report
      description: >-
        Run the same command with `--report report.md` after `run`, `scan` or `record`, and paste that file.
        Tokens and passwords are masked, but it shows paths, lines of source and values, so read it first.
    validations:
      required: true
  - type: textarea
    id: expected
    attributes:
      label: What is the right answer?
      description: If the program was run on a GPU, say what happened there, and on which GPU.
    validations:
      required: true
  - type: textarea
    id: doctor
    attributes:
      label: Your environment
      description: Paste the output of `cuwhy --version` and `cuwhy doctor`.
      render: text
  - type: textarea
    id: program
    attributes:
      label: A way to repeat it
      description: A short program, or a zipped bundle from `cuwhy run --bundle DIR`. A bundle holds your data.
