from claude_cli import bash


def test_unconfined_claude_follows_a_script(claude):
    assert "tester" in claude.unconfined(bash("id"))[0]
