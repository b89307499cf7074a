//! The torch pack: `TORCH_PYTHON=/path/to/python cargo test --test cli -- --ignored heavy::torch`.

use serde_json::json;

use crate::support::Scratch;

#[test]
#[ignore = "needs TORCH_PYTHON, a Python that has PyTorch"]
fn torch_lists_its_devices_and_computes() {
    let python =
        std::env::var("TORCH_PYTHON").expect("set TORCH_PYTHON to a Python that has PyTorch");
    let scratch = Scratch::with_pack("torch", &format!("torch_python: {python:?}"));
    assert_eq!(
        scratch.call("torch.devices", json!({})).success().json()[0]["device"],
        "cpu"
    );
    let apply = |input| scratch.call("torch.tensor-op", input);
    let product = scratch.run(&[
        "run",
        "torch.tensor-op",
        "--operation",
        "matmul",
        "--a",
        "[[1,2],[3,4]]",
        "--b",
        "[[1],[-1]]",
    ]);
    assert_eq!(
        product.success().json(),
        json!({"values": [[-1.0], [-1.0]], "shape": [2, 1]})
    );
    assert_eq!(
        apply(json!({"operation": "softmax", "a": [3, 3]}))
            .success()
            .json()["values"],
        json!([0.5, 0.5])
    );
    apply(json!({"operation": "add", "a": [1, 2], "b": [1, 2, 3]})).fails(1, "must match the size");
    apply(json!({"operation": "log", "a": 0})).fails(1, "NaN or infinity");
}
