import asyncio

from agent.running import run_until_stopped


def test_a_tls_peer_that_hangs_up_is_no_news_but_other_faults_are(caplog):
    async def work():
        for cause in ("unable to perform operation; the handler is closed", "something else"):
            fault = {"message": "Fatal error on SSL protocol", "exception": RuntimeError(cause)}
            asyncio.get_running_loop().call_exception_handler(fault)

    run_until_stopped(work())
    assert [str(record.exc_info[1]) for record in caplog.records] == ["something else"]
