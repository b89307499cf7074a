"""Measures how often `search-memory` puts the right note or chat first, by words and with a real encoder."""

import argparse
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

HERE = Path(__file__).resolve().parent
MODEL = "Xenova/all-MiniLM-L6-v2"


def serve_encoder() -> int:
    """Starts an OpenAI-style embeddings service, and gives its port."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    def encode(text: str) -> list[float]:
        ids = numpy.array([tokenizer.encode(text).ids])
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


def lines(name: str) -> list[str]:
    return [line for line in (HERE / name).read_text().splitlines() if line and not line.startswith("#")]


def messages() -> Iterator[dict[str, str]]:
    chat, day, turn = "", "", 0
    for line in lines("chats.txt"):
        if line.startswith("= "):
            (_, chat, day), turn = line.split(), 0
        else:
            role = ("user", "assistant")[turn % 2]
            yield {"session_id": chat, "role": role, "content": line, "created_at": f"{day}T19:{turn:02}:00Z"}
            turn += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    binary = parser.parse_args().binary.resolve()
    questions = [line.split("\t") for line in lines("questions.tsv")]
    meaning = f"embedding_model: own/{MODEL}\nproviders: {{own: {{base_url: 'http://127.0.0.1:{serve_encoder()}/v1'}}}}\n"
    with tempfile.TemporaryDirectory() as root:

        def tools(*arguments: str, stdin: str = "") -> str:
            done = subprocess.run([binary, "-C", root, *arguments], input=stdin, env={"HOME": root, "TZ": "UTC"},
                                  check=True, capture_output=True, text=True)
            assert "warning" not in done.stderr, done.stderr
            return done.stdout

        def answers(question: str) -> list[str]:
            hits = json.loads(tools("run", "search-memory", "--query", question, "--limit", "5"))
            return [hit["session_id"] or hit["date"] for hit in hits]

        tools("init")
        tools("chat", "import", "-", stdin="\n".join(map(json.dumps, messages())))
        print(f"| Search, {len(questions)} questions | Right one first | Among the first five |\n|---|---|---|")
        for name, settings in (("By words", ""), ("With meaning", meaning)):
            Path(root, "tools.yaml").write_text(f"notes_dir: {HERE.parents[1] / 'examples/journal'}\n{settings}")
            found = [[answer in right.split() for answer in answers(question)] for question, right in questions]
            print(f"| {name} | {sum(any(marks[:1]) for marks in found)} | {sum(map(any, found))} |")


if __name__ == "__main__":
    main()
