"""The installed wheel: its command, its module, and its tools through the protocol's own client."""

import asyncio
import json
import shutil
import subprocess
import urllib.request
from pathlib import Path

import emberview
import pandas
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

FIXTURES = Path(__file__).parents[2] / "fixtures"
TRACE = FIXTURES / "examples/pytorch-train.json.gz"
SHOP = FIXTURES / "recorded/py-spy-after.folded.gz"


@pytest.fixture
def server(tmp_path):
    command = ["emberview", "serve", "--listen", "127.0.0.1:0", "--data", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        yield process.stdout.readline().split()[-1]
        process.kill()


def upload(path, server):
    return subprocess.check_output(["emberview", "upload", path, "--server", server], text=True).strip()


def test_the_main_job_needs_no_rust(server):
    assert not shutil.which("cargo") and not shutil.which("rustc")
    profile = upload(TRACE, server).rsplit("/", 1)[1]
    body = json.dumps({"profile": profile, "view": "preset=model_structure&names=1"}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    link = json.load(opener.open(f"{server}/api/v1/links", body))["url"]
    assert b"nn.Module: " in opener.open(f"{link}/graph.svg").read()
    assert "cudaLaunchKernel" not in [row["name"] for row in emberview.table("top", link)]


def test_tables_are_rows_for_pandas_and_add_up():
    launches, kernels = (pandas.DataFrame(emberview.table(name, TRACE)) for name in ["launches", "kernels"])
    assert len(launches) == kernels["count"].sum() and launches["duration"].sum() == kernels["total"].sum()
    tree = pandas.DataFrame(emberview.table("tree", SHOP, min_width=0, preset=["only_my_code"]))
    assert tree["self"].sum() == tree["total"][0]
    assert {row["direction"] for row in emberview.table("callers", SHOP, frame="main")} == {"caller", "callee"}


def test_a_cell_shows_the_page_and_a_refusal_says_why():
    assert emberview.show(TRACE, tab="overview")._repr_html_().startswith('<iframe srcdoc="&lt;!doctype html&gt;')
    with pytest.raises(emberview.Error, match="hide_libc"):
        emberview.table("top", SHOP, preset="nothing")


def test_an_agent_asks_about_a_file_and_about_a_servers_profile(server, tmp_path):
    page, copy = upload(SHOP, server), tmp_path / "stacks.folded"
    copy.write_text("".join(f"main;f{number}_{'x' * 900} 1\n" for number in range(500)))

    async def converse():
        command = StdioServerParameters(command="emberview", args=["mcp"])
        async with stdio_client(command) as streams, ClientSession(*streams) as session:
            await session.initialize()
            tools = {tool.name for tool in (await session.list_tools()).tools}
            assert tools == {"summary", "tree", "top", "callers", "source", "kernels", "operators", "launches"}

            async def ask(tool, **arguments):
                reply = (await session.call_tool(tool, arguments)).model_dump(by_alias=True)
                return reply["content"][0]["text"], reply["isError"]

            summary, _ = await ask("summary", profile=str(SHOP))
            for suggestion in summary.split("Ask next")[1].strip().splitlines():
                _, tool, arguments = suggestion.split(" ", 2)
                assert not (await ask(tool, **json.loads(arguments)))[1], suggestion
            text, _ = await ask("top", profile=page, preset=["hide_libc"])
            assert text.splitlines()[-1] == f"{page}?preset=hide_libc&tab=functions"
            text, _ = await ask("top", profile=str(copy), limit=0)
            assert len(text) < 13_000 and "more lines are cut" in text
            assert await ask("top", profile="-") == (
                "standard input carries the protocol; give a file's path or an address\n",
                True,
            )

    asyncio.run(converse())
