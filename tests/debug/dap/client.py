"""An editor's side of the Debug Adapter Protocol, talking to the real adapter over stdio."""

import json
import subprocess
import sys
import threading
from itertools import count
from queue import SimpleQueue

from tests.debug.dap.schema import validate

TIMEOUT = 300 if sys.platform == "win32" else 60  # Wine starts slowly on a busy machine


class Refused(Exception):
    """The adapter answered with an error."""


class Adapter:
    def __init__(self, cwd=None, **abilities):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ipu_lang", "dap"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=cwd,
        )
        self.received = []
        """Every message so far."""
        self.events = []
        """Those that nobody has waited for."""
        self.thread = 1
        self._is_launched, self._files = False, set()
        self._inbox, self._seqs = SimpleQueue(), count(1)
        threading.Thread(target=self._read, daemon=True).start()
        self.capabilities = self.ask("initialize", adapterID="ipu", **abilities)
        self.wait("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.stdin.close()
            try:
                self.process.wait(TIMEOUT)
            finally:
                self.process.kill()

    # ---- Messages

    def _read(self):
        stream = self.process.stdout
        while header := stream.readline():
            stream.readline()
            self._inbox.put(json.loads(stream.read(int(header.removeprefix(b"Content-Length:")))))
        self._inbox.put(None)

    def _receive(self):
        message = self._inbox.get(timeout=TIMEOUT)
        assert message, f"the adapter has ended, after {self.output()!r}"
        validate(message)
        self.received.append(message)
        if message["type"] == "event":
            self.events.append(message)
        return message

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, command, /, **arguments):
        seq = next(self._seqs)
        request = {"seq": seq, "type": "request", "command": command, "arguments": arguments}
        self.write(framed(json.dumps(request).encode()))
        return seq

    def response(self, seq):
        while (message := self._receive()).get("request_seq") != seq:
            pass
        if not message["success"]:
            raise Refused(message["message"])
        return message.get("body")

    def ask(self, command, /, **arguments):
        return self.response(self.send(command, **arguments))

    def wait(self, *names):
        """The first event with one of these names, as its body plus `event`."""
        while not (found := [event for event in self.events if event["event"] in names]):
            self._receive()
        self.events.remove(found[0])
        return {"event": found[0]["event"], **found[0]["body"]}

    def output(self):
        return "".join(e["body"]["output"] for e in self.events if e["event"] == "output")

    def wait_for_output(self, text):
        while text not in self.output():
            self._receive()

    # ---- What a user does

    def launch(self, **attributes):
        """Gives the first stop, or the exit."""
        self.start(**attributes)
        return self.stop()

    def start(self, **attributes):
        if self._is_launched:
            self.ask("restart", arguments=attributes)
        else:
            self.ask("launch", **attributes)
            self.ask("configurationDone")
        self._is_launched = True

    def reset(self):
        """End the debuggee and clear all breakpoints, which is much quicker than a new process."""
        self.ask("threads")
        self.events.clear()
        self.ask("terminate")
        self.wait("terminated")
        for path in list(self._files):
            self.break_at(path)
        for kind in ("Function", "Instruction", "Data"):
            self.ask(f"set{kind}Breakpoints", breakpoints=[])
        filters = self.capabilities["exceptionBreakpointFilters"]
        self.catch(*(f["filter"] for f in filters if f["default"]))
        self._files.clear()
        self.events.clear()

    def catch(self, *filters):
        return self.ask("setExceptionBreakpoints", filters=filters)

    def stop(self):
        event = self.wait("stopped", "exited")
        if event["event"] == "exited":
            self.wait("terminated")
        self.thread = event.get("threadId", 1)
        return event

    def move(self, command, /, **arguments):
        self.ask(command, threadId=self.thread, **arguments)
        return self.stop()

    def break_at(self, path, *lines):
        """Each is a line number, or a whole breakpoint."""
        wanted = [line if isinstance(line, dict) else {"line": line} for line in lines]
        self._files.add(path)
        body = self.ask("setBreakpoints", source={"path": str(path)}, breakpoints=wanted)
        return body["breakpoints"]

    def watch(self, name, **settings):
        info = self.ask("dataBreakpointInfo", name=name)
        return self.ask("setDataBreakpoints", breakpoints=[{"dataId": info["dataId"], **settings}])

    def frames(self):
        return self.ask("stackTrace", threadId=self.thread)["stackFrames"]

    def where(self):
        return [(frame["name"], frame["line"]) for frame in self.frames()]

    def line(self):
        return self.frames()[0]["line"]

    def evaluate(self, expression, **arguments):
        return self.ask("evaluate", expression=expression, **arguments)["result"]

    def number(self, expression, **arguments):
        return int(self.evaluate(expression, **arguments).split()[0])

    def reference(self, scope, *names, level=0):
        scopes = self.ask("scopes", frameId=self.frames()[level]["id"])["scopes"]
        reference = {s["name"]: s["variablesReference"] for s in scopes}[scope]
        for name in names:
            members = self.ask("variables", variablesReference=reference)["variables"]
            reference = {v["name"]: v["variablesReference"] for v in members}[name]
        return reference

    def view(self, *path, level=0, **arguments):
        """The values under a scope, or under a variable in it, by name."""
        reference = self.reference(*path, level=level)
        members = self.ask("variables", variablesReference=reference, **arguments)["variables"]
        return {variable["name"]: variable["value"] for variable in members}


def framed(body):
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
