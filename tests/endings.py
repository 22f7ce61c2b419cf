"""A program that leaves work for Python's shutdown, and what real `python` makes of it."""

import gzip
import subprocess
import sys
import zipfile

HELPER = """\
log = open("helper.out", "w")
def note(text):
    log.write(text)
"""
BODY = """\
import atexit, gzip, sys, threading, time, weakref, zipfile
from concurrent.futures import ThreadPoolExecutor
import helper

out = open("global.out", "w")
packed = gzip.open("packed.gz", "wt")
archive = zipfile.ZipFile("archive.zip", "w")

class Holder:
    shared = open("class.out", "w")

def late(name, seconds):
    time.sleep(seconds)
    out.write(name)
    print("@", name)

def last():
    with open("handler.out", "w") as file:
        file.write("handler")
    out.write("handler")

holder = Holder()
holder.cycle, holder.file = holder, open("cycle.out", "wb")
holder.file.write(b"cycle")
Holder.shared.write("class")
packed.write("packed")
archive.writestr("member", "archived")
helper.note("helper")
weakref.finalize(holder, late, "finalizer", 0)
atexit.register(last)
atexit.register(print, "@ second")
atexit.register(lambda: 1 / 0)
atexit.register(print, "@ first")
atexit.unregister(atexit.register(lambda: print("@ never")))
thread = threading.Thread(target=late, args=("thread", 0.05))
thread.start()
pool = ThreadPoolExecutor(1)
pool.submit(lambda: (thread.join(), late("pool", 0)))
"""
ENDINGS = ["", "sys.exit(3)", "sys.exit('')", "raise KeyError(5)"]


def write_program(folder, ending, name="main.py"):
    (folder / "helper.py").write_text(HELPER)
    (folder / name).write_text(f"{BODY}{ending}\n")


def effects(folder, output):
    """Give the marked lines of the output and the files' contents, and remove the files."""
    files = {path.name: path.read_text() for path in folder.glob("*.out")}
    files["packed"] = gzip.decompress((folder / "packed.gz").read_bytes())
    with zipfile.ZipFile(folder / "archive.zip") as archive:
        files["archive"] = archive.read("member")
    for path in [*folder.glob("*.out"), folder / "packed.gz", folder / "archive.zip"]:
        path.unlink()
    return [line for line in output.splitlines() if line.startswith("@")], files


def under_python(folder, *arguments):
    """Give the exit status and the effects."""
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=60
    )
    return result.returncode, effects(folder, result.stdout)
