from tests.support import needs, program, run


@needs("mosquitto", "mosquitto_passwd", "openssl")
def test_tls_and_a_password_from_a_file(agent, mosquitto, tmp_path):
    key, certificate, passwords = (tmp_path / name for name in ("key.pem", "certificate.pem", "passwords"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    names = ("-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", *request.split(), *names, "-keyout", key, "-out", certificate, check=True)
    run(program("mosquitto_passwd"), "-b", "-c", passwords, "member", "sesame", check=True)
    (tmp_path / "secret").write_text("sesame\n")
    broker = mosquitto(f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}")

    credentials = 'password_file = "../secret"\nca_file = "../certificate.pem"'
    member = agent("member", broker.port, mqtt=credentials)
    stranger = agent("stranger", broker.port, mqtt=credentials)
    wary = agent("wary", broker.port, mqtt='username = "member"\npassword_file = "../secret"\ntls = true')

    member.until(lambda status: status["services"]["broker"]["connected"])
    stranger.until(lambda status: "authorized" in (status["services"]["broker"]["problem"] or ""))
    wary.until(lambda status: "certificate" in (status["services"]["broker"]["problem"] or ""))
    assert "sesame" not in stranger.process.log + str(stranger.status())
