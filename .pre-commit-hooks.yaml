- id: ipu-check
  name: ipu check
  description: Assemble and lint IPU kernels.
  entry: ipu check --changed
  language: python
  files: (\.(asm|j2|inc)|(^|/)(ipu|kernel)\.toml)$
  require_serial: true  # or a program is checked, and fixed, in several batches at once

- id: ipu-fmt
  name: ipu fmt
  description: Format IPU kernels.
  entry: ipu fmt
  language: python
  files: \.asm(\.j2)?$
