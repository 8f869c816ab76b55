import os

from lenscheck_infra.cdk_cli import run_cdk


def test_command_line_is_the_version_that_the_assembly_asks_for(tmp_path, monkeypatch):
    (tmp_path / "npx").write_text('#!/bin/sh\necho "$*" > called\n')
    (tmp_path / "npx").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "assembly").mkdir()
    (tmp_path / "assembly/manifest.json").write_text('{"minimumCliVersion": "2.1300.1"}')
    run_cdk("deploy", region="eu-west-1", assembly=tmp_path / "assembly")
    assert (tmp_path / "called").read_text() == "--yes aws-cdk@2.1300.1 deploy --no-notices\n"
