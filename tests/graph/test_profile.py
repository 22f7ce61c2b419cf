import json

from ipu_graph import jit, lax, profile, tile_data_barrier, tile_map, tile_put_sharded
from ipu_graph.operators import Copy, ReLU
from tests.graph.samples import BoundedRelu, Write, launches, ramp

X = ramp(2, 10, 128)


def uneven(sync):
    """Tile 0 works before both tiles do."""

    def body(x):
        both = tile_put_sharded(x, (0, 3))
        tile_map(lax.abs_p, both[0])
        both = tile_data_barrier(both) if sync == "barrier" else both
        return tile_map(lax.neg_p, both, sync=sync == "sync")

    graph = jit(body)
    graph(X)
    return graph.last_profile


def test_a_launch_advances_only_its_own_clock():
    recorded = uneven(None)
    spans = [(e.step, e.tile, e.start, e.cycles) for e in launches(recorded)]
    assert spans == [("abs", 0, 10, 22), ("neg", 0, 32, 12), ("neg", 3, 10, 12)]
    assert [(e.tile, e.wait_cycles) for e in recorded.entries if e.wait_cycles] == [(3, 22)]
    assert recorded.total_cycles == 54


def test_a_barrier_aligns_clocks():
    for how in ("barrier", "sync"):
        assert [e.start for e in launches(uneven(how))] == [10, 32, 32]


def test_an_entry_has_the_cores_counters():
    entry = launches(uneven(None))[0]
    assert (entry.kernel, entry.xmem_reads, entry.xmem_writes) == ("abs", 21, 10)
    assert entry.mult_utilization == entry.acc_utilization == 20 / 22


def moved(graph):
    entries = graph.last_profile.entries
    return [(e.step, e.tile, e.bytes_in, e.bytes_out) for e in entries if e.kind == "exchange"]


def test_only_valid_data_that_is_not_in_place_moves():
    graph = BoundedRelu()
    graph(ramp(256), n=10)
    assert moved(graph) == [("ReLU", 0, 40, 0), ("output", 0, 0, 40)]

    graph = jit(lambda x: Copy.step(ReLU.step(ReLU.step(x, num_tiles=2)[:, 2:5]), tiles=(7,)))
    graph(X)
    assert moved(graph) == [
        *[("ReLU", tile, 5120, 0) for tile in (0, 1)],
        *[("Copy", tile, 0, 1536) for tile in (0, 1)],
        ("Copy", 7, 3072, 0),
        ("output", 7, 0, 3072),
    ]

    graph = Write(tiles=(0, 1))
    graph(ramp(8, 130), start=49, rows=3)
    assert moved(graph)[:2] == [("Copy", 0, 520, 0), ("Copy", 1, 1040, 0)]


def test_a_block_adds_its_calls_up():
    graph = BoundedRelu()
    with profile() as outer:
        graph(ramp(256), n=256)
        with profile() as inner:
            graph(ramp(256), n=256)
    graph(ramp(256), n=256)
    assert outer.total_cycles == 2 * inner.total_cycles == 2 * graph.last_profile.total_cycles == 16


def test_the_table_has_a_row_for_each_tile():
    assert str(uneven(None)).splitlines() == [
        "tile  launches  kernel  exchange  waiting  mult  acc  reads  writes  bytes in  bytes out",
        "   0         2      34        20        0   88%  88%     32      20     5,120      5,120",
        "   3         1      12        20       22   83%  83%     11      10     5,120      5,120",
        "54 cycles in all",
    ]


def test_the_trace_has_a_track_for_each_tile_with_no_gaps(tmp_path):
    uneven("sync").save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert names == {0: "tile 0", 3: "tile 3"}
    assert [(e["name"], e["ts"], e["dur"]) for e in events if (e["ph"], e["tid"]) == ("X", 3)] == [
        ("exchange for put", 0, 10),
        ("waiting", 10, 22),
        ("neg", 32, 12),
        ("exchange for output", 44, 10),
    ]
