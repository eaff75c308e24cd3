def test_a_run_that_stops_replaces_the_last_comment(github, api):
    github.developer.write("assertions/test_a.py", "import absent").commit("Start")
    github.push()
    github.developer.commit("Go on")
    api.add(1, "<!-- mlci -->\n## ✅ mlci: passed")
    job = github.pull_request(1)
    assert (job.action(report=True), job.outputs["passed"], job.artifact) == (2, "false", "")
    assert "::error title=mlci::" in job.log
    for text in (job.summary, *api.bodies(1)):
        assert "blocked" in text
        assert "No module named 'absent'" in text
