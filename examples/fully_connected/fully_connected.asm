# The kernel of the bundled application `ipu_apps.fully_connected`. It is in emulator/ipu_apps,
# which ipu.toml names as a folder to include from.
{% include "fully_connected/fully_connected.asm" %}
