import asyncio
import threading

import pytest

from ipu_lang.analysis import analyse
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source import Source
from ipu_lsp.optimizer_process import BackgroundOptimizer
from tests.lsp.client import TIMEOUT


@pytest.mark.parametrize("turns", range(1, 9))
def test_the_server_can_end_at_any_point_while_the_optimizer_starts(turns):
    analysis, tasks = analyse(Source("INC lr1 1;; INC lr2 1;; BKPT;;")), []

    async def serve():
        optimizer = BackgroundOptimizer(lambda: None)
        tasks.append(asyncio.create_task(optimizer.wait("file:///a.asm", analysis, Workspace())))
        for _ in range(turns):
            await asyncio.sleep(0)

    server = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    server.start()
    server.join(TIMEOUT)
    assert not server.is_alive()
    assert tasks[0].cancelled()
