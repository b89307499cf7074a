"""Measures how often `search-memory` puts the right note or chat first, by words and with a real encoder."""

import argparse
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

HERE = Path(__file__).resolve().parent
MODEL = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Sample:
    folder: str
    description: str
    speakers: tuple[str, str]
    notes: Path | None = None

    def lines(self, name: str) -> list[str]:
        return [line for line in (HERE / self.folder / name).read_text().splitlines() if line and not line.startswith("#")]

    def messages(self) -> Iterator[dict[str, str]]:
        """A heading has a chat's id and its day. The speakers then take turns."""
        chat, day, turn = "", "", 0
        for line in self.lines("chats.txt"):
            if line.startswith("= "):
                (_, chat, day), turn = line.split(), 0
            else:
                role = self.speakers[turn % 2]
                yield {"session_id": chat, "role": role, "content": line, "created_at": f"{day}T19:{turn:02}:00Z"}
                turn += 1


SAMPLES = (
    Sample("friends", "Two friends' talk, in 14 sittings", ("Noor", "Tom")),
    Sample("journal", "14 notes and 14 chats, often asked about in other words", ("user", "assistant"), HERE.parents[1] / "examples/journal"),
)


def serve_encoder() -> int:
    """Starts an OpenAI-style embeddings service, and gives its port."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    def encode(text: str) -> list[float]:
        ids = numpy.array([tokenizer.encode(text, padding=None, truncation=Truncation(max_length=256)).ids])
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        return [float(number) for number in session.run(None, inputs)[0][0].mean(axis=0)]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            body = json.dumps({"data": [{"index": n, "embedding": encode(text)} for n, text in enumerate(texts)]})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def measure(binary: Path, sample: Sample, settings: str) -> list[list[bool]]:
    """For each question, whether each of its first five results is right."""
    with tempfile.TemporaryDirectory() as root:

        def tools(*arguments: str, stdin: str = "") -> str:
            done = subprocess.run([binary, "-C", root, *arguments], input=stdin, env={"HOME": root, "TZ": "UTC"},
                                  check=True, capture_output=True, text=True)
            assert "warning" not in done.stderr, done.stderr
            return done.stdout

        def marks(question: str, right: str) -> list[bool]:
            hits = json.loads(tools("run", "search-memory", "--query", question, "--limit", "5"))
            return [(hit["session_id"] or hit["date"]) in right.split() for hit in hits]

        tools("init")
        Path(root, "tools.yaml").write_text(settings + (f"notes_dir: {sample.notes}\n" if sample.notes else ""))
        tools("chat", "import", "-", stdin="\n".join(map(json.dumps, sample.messages())))
        return [marks(*line.split("\t")) for line in sample.lines("questions.tsv")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    binary = parser.parse_args().binary.resolve()
    meaning = f"embedding_model: own/{MODEL}\nproviders: {{own: {{base_url: 'http://127.0.0.1:{serve_encoder()}/v1'}}}}\n"
    print("| Sample | Questions | First, by words | With meaning | Gained, lost | In five, by words | With meaning |")
    print("|---|---|---|---|---|---|---|")
    for sample in SAMPLES:
        both = [measure(binary, sample, settings) for settings in ("", meaning)]
        firsts = [[any(marks[:1]) for marks in found] for found in both]
        changes = list(zip(*firsts))
        cells = [sample.description, len(changes), *map(sum, firsts)]
        cells += [f"{changes.count((False, True))}, {changes.count((True, False))}", *(sum(map(any, found)) for found in both)]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
