- id: ipu-check
  name: ipu check
  description: Assemble and lint IPU kernels.
  entry: ipu check
  language: python
  files: \.asm(\.j2)?$

- id: ipu-fmt
  name: ipu fmt
  description: Format IPU kernels.
  entry: ipu fmt
  language: python
  files: \.asm(\.j2)?$
