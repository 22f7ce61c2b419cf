"""Assembling IPU programs with Bazel. Copy this file to the root of a workspace."""

_ASSEMBLE = '"$${{IPU_AS:-ipu-as}}" assemble --input $(location {src}) --output {out} --format {format}'

_REQUIRE_ASSEMBLER = """
command -v "$${IPU_AS:-ipu-as}" >/dev/null || {
  echo "assemble_asm: cannot find $${IPU_AS:-ipu-as} (PATH is $$PATH)." >&2
  echo "Activate the environment that has ipu-tools and add 'build --action_env=PATH' to .bazelrc," >&2
  echo "or pass --action_env=IPU_AS=/path/to/ipu-as." >&2
  exit 1
}
"""

# Bazel offers each file as a link, and `include` follows no link out of its folder.
_AMONG_COPIES = """
root="$$PWD" && copies="$$(mktemp -d)" && trap 'rm -rf "$$copies"' EXIT
tar -chf - $(SRCS) | tar -xf - -C "$$copies" && cd "$$copies"
"""

def assemble_asm(name, src, output_format = "bin", **kwargs):
    """Assembles `src` to `<name>.<output_format>`.

    It runs the `ipu-as` on PATH, or the one named with `--action_env=IPU_AS=...`. Bazel 9 hides
    the user's PATH from actions, unless `.bazelrc` has `build --action_env=PATH`.

    Args:
      name: The name of the rule, and of its output.
      src: The `.asm` file.
      output_format: `bin` or `mem`.
      **kwargs: For the `genrule`. `srcs` lists what else is read: included files and `ipu.toml`.
    """
    if output_format not in ("bin", "mem"):
        fail('output_format must be "bin" or "mem", not {}'.format(repr(output_format)))
    others = [other for other in kwargs.pop("srcs", []) if other != src]
    out = '"$$root/$@"' if others else '"$@"'
    command = _ASSEMBLE.format(src = src, out = out, format = output_format)

    # The assembler is this machine's. A remote worker lacks it, and a sandbox may hide its folder.
    kwargs.setdefault("local", True)
    native.genrule(
        name = name,
        srcs = [src] + others,
        outs = ["{}.{}".format(name, output_format)],
        cmd = _REQUIRE_ASSEMBLER + (_AMONG_COPIES if others else "") + command + " >/dev/null",
        **kwargs
    )
