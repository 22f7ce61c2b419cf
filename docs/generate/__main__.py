"""Write the generated pages."""

from docs.generate import DOCS, pages
from ipu_lang.files import write_whole

for name, text in pages().items():
    write_whole(DOCS / name, text)
