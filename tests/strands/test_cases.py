import base64
import io
import ssl
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest
from PIL import Image
from strands_evals import Experiment
from strands_evals.types import EvaluationData, ImageData

from lenscheck import LenscheckError
from lenscheck.strands import MultimodalFaithfulnessEvaluator
from tests.media.pages import page, saved
from tests.media.test_fetching import certificate  # noqa: F401
from tests.strands.experiments import agent, case, run

PAGE = page((80, 60))
PNG = saved(PAGE)
ENCODED = base64.b64encode(PNG).decode()
SOURCES = {
    "path": "page.png",
    "Path": Path("page.png"),
    "data URL": f"data:image/png;base64,{ENCODED}",
    "base64": ENCODED,
    "bytes": PNG,
    "JPEG bytes": saved(PAGE, "JPEG"),
    "Pillow": PAGE,
}


@pytest.fixture(autouse=True)
def file(fresh_process):
    PAGE.save("page.png")


def sizes_seen(bedrock):
    return [[Image.open(io.BytesIO(image)).size for image in call.images] for call in bedrock.calls]


def reloaded(experiment):
    experiment.to_file("saved.json")
    return Experiment.from_file("saved.json", custom_evaluators=[MultimodalFaithfulnessEvaluator])


@pytest.mark.parametrize("through", [lambda experiment: experiment, reloaded], ids=["as made", "reloaded"])
def test_every_kind_of_source_reaches_the_judge_alone_or_in_a_list(bedrock, through):
    images = {name: ImageData(source=source) for name, source in SOURCES.items()}
    media = {**images, "bare path": "page.png", "bare base64": ENCODED, "list": list(images.values())}
    cases = [case(name=name, media=one) for name, one in media.items()]
    report = through(Experiment(cases, [MultimodalFaithfulnessEvaluator()])).run_evaluations(agent)
    assert all(report.test_passes), report.reasons
    assert sizes_seen(bedrock) == [[PAGE.size]] * (len(media) - 1) + [[PAGE.size] * len(images)]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_image_is_downloaded_from_a_url(bedrock, scheme, certificate, monkeypatch):  # noqa: F811
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as site:
        if scheme == "https":
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        urls = [f"{scheme}://127.0.0.1:{site.server_port}/{name}" for name in ("page.png", "absent.png?key=secret")]
        report = run([case(media=ImageData(source=url)) for url in urls], [MultimodalFaithfulnessEvaluator()])
        site.shutdown()
    assert sizes_seen(bedrock) == [[PAGE.size]]
    assert "404" in report.reasons[1]
    assert "secret" not in report.reasons[1]


def test_image_too_large_for_bedrock_is_fitted(bedrock):
    report = run([case(media=ImageData(source=page((9000, 300))))], [MultimodalFaithfulnessEvaluator()])
    assert report.test_passes == [True]
    assert all(width < 8000 for width, _ in sizes_seen(bedrock)[0])


def test_plain_text_input_is_judged_without_an_image(bedrock):
    (output,) = MultimodalFaithfulnessEvaluator().evaluate(EvaluationData(input="2 + 2?", actual_output={"sum": 4}))
    assert (output.test_pass, sizes_seen(bedrock), bedrock.calls[0].response) == (True, [[]], '{"sum": 4}')


@pytest.mark.parametrize(
    ("media", "response", "cause"),
    [
        ([], "84.20", '"media" is empty'),
        ({"source": "gone.png"}, "84.20", 'gone.png" does not exist'),
        ("/scans/gone", "84.20", 'gone" does not exist'),
        ("page.png", None, "no output"),
    ],
)
def test_case_that_cannot_be_judged_raises_and_costs_nothing(bedrock, media, response, cause):
    data = EvaluationData(input={"media": media, "instruction": "Total?"}, actual_output=response)
    with pytest.raises(LenscheckError, match=cause):
        MultimodalFaithfulnessEvaluator().evaluate(data)
    assert bedrock.calls == []
