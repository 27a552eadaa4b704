"""Whole programs give the same results on the pool as on PyTorch's own allocator.

Each runs twice, in processes of its own, and all side by side. Those whose packages are missing are skipped.
"""

import contextlib
import importlib.util
import multiprocessing
import os
import tempfile
import unittest
from concurrent.futures import ProcessPoolExecutor

import torch

import gantry


def small_gpt():
    import transformers

    sizes = {"vocab_size": 256, "n_embd": 64, "n_layer": 2, "n_head": 2, "bos_token_id": 0, "eos_token_id": 0}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, attn_implementation="eager"))


def trainer(folder):
    import transformers

    tokens = torch.randint(256, (32, 48))
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=6,
        logging_steps=1,
        skip_memory_metrics=False,
        full_determinism=True,
        disable_tqdm=True,
    )
    data = [{"input_ids": row, "labels": row} for row in tokens]
    job = transformers.Trainer(small_gpt(), arguments, train_dataset=data)
    job.remove_callback(transformers.PrinterCallback)
    assert job.train().metrics["train_mem_gpu_peaked_delta"] > 0
    return [entry["loss"] for entry in job.state.log_history[:6]]


def generate(folder):
    import transformers

    small_gpt().save_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, device_map="auto")
    assert model.device.type == "cuda"
    prompt = torch.randint(256, (4, 8)).cuda()
    return model.generate(prompt, max_new_tokens=24, do_sample=True, pad_token_id=0).tolist()


def lightning(folder):
    import lightning
    from lightning.pytorch.plugins.environments import LightningEnvironment

    losses = []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(
                torch.nn.Linear(64, 512), torch.nn.GELU(), torch.nn.Linear(512, 64)
            )

        def training_step(self, batch, _):
            loss = (self.layers(batch) - batch).square().mean()
            losses.append(loss.item())
            return loss

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    job = lightning.Trainer(
        accelerator="gpu",
        devices=1,
        max_epochs=1,
        log_every_n_steps=1,
        callbacks=[lightning.pytorch.callbacks.DeviceStatsMonitor()],
        logger=lightning.pytorch.loggers.CSVLogger(folder),
        plugins=[LightningEnvironment()],  # Or it would start MPI.
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    job.fit(Model(), torch.utils.data.DataLoader(torch.randn(96, 64), batch_size=16))
    with open(f"{job.logger.log_dir}/metrics.csv") as log:  # noqa: PTH123
        assert "allocated_bytes.all.peak" in log.readline()
    return losses, torch.cuda.memory_stats()["requested_bytes.all.peak"]


def compiled(folder):
    """The branch makes a tree of graphs, whose second arm restores a checkpoint."""
    from torch._inductor.cudagraph_trees import get_manager

    # A run that found another's tuning would lack the buffer that tuning leaves in the graphs' pool.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    weights = torch.randn(256, 256, device="cuda", requires_grad=True)
    trunk = torch.compile(lambda x: (x @ weights).tanh(), mode="reduce-overhead")
    arms = [
        torch.compile(arm, mode="reduce-overhead") for arm in (lambda y: y.sin() * 2, lambda y: y.cos() + 1)
    ]
    results = []
    for step in range(10):
        torch.compiler.cudagraph_mark_step_begin()
        loss = arms[step % 2](trunk(torch.randn(64, 256, device="cuda"))).sum()
        results.append((loss.item(), torch.autograd.grad(loss, weights)[0].sum().item()))
    assert get_manager(0, create_if_none_exists=False).debug_checkpointing_counter > 0
    return results, graph_bytes()


def graphs(_):
    """Graphs take as much memory as on PyTorch's allocator, and one that fails does no more harm."""
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda()
    batch = torch.randn(4096, 1024, device="cuda", requires_grad=True)
    loss = torch.cuda.make_graphed_callables(model, (batch,))(batch).square().mean()
    loss.backward()
    results = loss.item(), batch.grad.sum().item(), graph_bytes()
    failing = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()), contextlib.suppress(RuntimeError):
        failing.capture_begin()
        try:
            (batch + 1)[0, 0].item()
        finally:
            failing.capture_end()
    torch.cuda.empty_cache()
    return results, (batch + 2).sum().item()


def graph_bytes():
    sizes = [each["total_size"] for each in torch.cuda.memory_snapshot() if any(each["segment_pool_id"])]
    assert sizes
    return sum(sizes)


def run(program, on_gantry):
    if on_gantry:
        gantry.use_in_torch()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        results = program(folder)
    assert (gantry.stats().peak_live > 0) == on_gantry
    return results


def install_too_late():
    torch.cuda.init()
    gantry.use_in_torch()


def new_process():
    """Forked, which spares it the import of PyTorch. So this process must not use CUDA."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))


NEEDS = {
    trainer: ("transformers", "accelerate", "psutil"),
    generate: ("transformers", "accelerate"),
    lightning: ("lightning",),
    compiled: ("triton",),
    graphs: (),
}


class Programs(unittest.TestCase):
    def test_the_results_are_equal(self):
        with contextlib.ExitStack() as stack:

            def start(*arguments):
                return stack.enter_context(new_process()).submit(run, *arguments)

            runs = {
                program: (start(program, False), start(program, True))
                for program, packages in NEEDS.items()
                if all(map(importlib.util.find_spec, packages))
            }
            for program, packages in NEEDS.items():
                with self.subTest(program.__name__):
                    if program not in runs:
                        self.skipTest(f"it needs {', '.join(packages)}")
                    self.assertEqual(*(future.result() for future in runs[program]))

    def test_it_is_too_late_once_cuda_is_in_use(self):
        with new_process() as process, self.assertRaisesRegex(RuntimeError, "before PyTorch first uses CUDA"):
            process.submit(install_too_late).result()


if __name__ == "__main__":
    unittest.main()
