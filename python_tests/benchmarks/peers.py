"""The other engines, each with the settings that might be its best. Telemetry is off."""

import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import fastsr
from fastsr.export.trial import on_onnx_runtime
from fastsr.runtime.graph import Resize
from python_tests.benchmarks.jobs import with_torch
from python_tests.benchmarks.race import Contender


def _onnx(job):
    """For bytes, the conversions are part of the graph, where an engine can fuse them."""
    from onnx import compose, parser

    from fastsr.export.onnx import OPSET, to_onnx

    network = to_onnx(job.model, job.shape)
    if not job.as_bytes:
        return network.SerializeToString()
    header = f'<ir_version: {network.ir_version}, opset_import: ["" : {OPSET}]>'
    size, big = (f"{job.height * s}, {job.width * s}" for s in (1, job.model.scale))
    before = f"""{header} before (uint8[{size}, 3] pixels) => (float[1, 3, {size}] scaled)
        <float step = {{{1 / 255}}}> {{
        one = Unsqueeze <axes = [0]> (pixels)
        planes = Transpose <perm = [0, 3, 1, 2]> (one)
        floats = Cast <to = 1> (planes)
        scaled = Mul(floats, step) }}"""
    after = f"""{header} after (float[1, 3, {big}] raw) => (uint8[1, {big}, 3] result)
        <float black = {{0}}, float white = {{255}}> {{
        levels = Mul(raw, white)
        clamped = Clip(levels, black, white)
        rounded = Round(clamped)
        whole = Cast <to = 2> (rounded)
        result = Transpose <perm = [0, 2, 3, 1]> (whole) }}"""
    network = compose.merge_models(parser.parse_model(before), network, [("scaled", "input")])
    network = compose.merge_models(network, parser.parse_model(after), [("output", "raw")])
    return network.SerializeToString()


def _numpy_calls(job, run):
    """For the engines whose converters take only the network."""

    def on_bytes(pixels):
        x = pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        y = run(np.multiply(x, 1 / 255, out=x))[0]
        np.rint(np.multiply(y.clip(0, 1, out=y), 255, out=y), out=y)
        return np.dstack(y.astype(np.uint8))

    return job.calls(on_bytes if job.as_bytes else run)


def _openvino(job, exact, streams=False):
    sys.modules["openvino_telemetry"] = None  # it then imports a stub in its place
    import openvino

    settings = {"INFERENCE_NUM_THREADS": job.threads, "PERFORMANCE_HINT": "LATENCY"}
    if exact:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    core = openvino.Core()
    model = core.read_model(_onnx(job))
    if not streams:
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return job.calls(lambda x: request.infer(x, share_inputs=True, share_outputs=True)[0])

    y = np.empty(model.output().shape, np.float32)
    model.reshape([1, *job.shape[1:]])
    settings |= {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": job.threads}
    queue = openvino.AsyncInferQueue(core.compile_model(model, "CPU", settings))
    queue.set_callback(lambda request, slot: np.copyto(slot, request.get_output_tensor().data))

    def one_picture_a_thread(x):
        for picture, slot in zip(x[:, None], y[:, None], strict=True):
            queue.start_async(picture, slot, share_inputs=True)
        queue.wait_all()
        return y

    return job.calls(one_picture_a_thread)


def _onnx_runtime(job):
    return job.calls(on_onnx_runtime(_onnx(job), job.threads))


def _torch(job, layout, compiled=False, autocast=False):
    import torch

    if autocast and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        raise NotImplementedError("this CPU has no bfloat16 kernels")
    model = fastsr.load(job.path).to(memory_format=getattr(torch, layout))

    def on_bytes(pixels):
        x = pixels[None].permute(0, 3, 1, 2).contiguous(memory_format=getattr(torch, layout))
        y = model.layers(x / 255).float().clamp_(0, 1).mul_(255).round_()
        return y.byte()[0].permute(1, 2, 0).contiguous()

    forward = on_bytes if job.as_bytes else model.layers
    if compiled:
        torch.compiler.reset()
        torch._inductor.config.freezing = True  # which packs the weights and fuses activations
        forward = torch.compile(forward, fullgraph=True, dynamic=job.new_sizes)
    return with_torch(job, forward, autocast, layout)


def _converted(job, shape, suffix, command):
    """Run a converter on the ONNX file, once for each model and shape."""
    from fastsr.export.onnx import to_onnx

    name = "_".join(map(str, [job.path.stem, *(shape or ())]))
    source, target = job.path.with_name(f"{name}.onnx"), job.path.with_name(name + suffix)
    if not target.exists():
        source.write_bytes(to_onnx(job.model, shape).SerializeToString())
        subprocess.run(command(source, target), cwd=source.parent, check=True, capture_output=True)
    return target


def _ncnn(job, winograd=True, bfloat16=False):
    import ncnn

    if not (package := find_spec("pnnx")):  # importing it would load torch
        raise ModuleNotFoundError(name="pnnx")
    channels = job.model.graph.channels
    shape = None
    examples = [f"inputshape=[1,{channels},64,64]", f"inputshape2=[1,{channels},48,80]"]
    if any(isinstance(node, Resize) and node.scale is None for node in job.model.graph.nodes):
        if job.new_sizes:
            raise NotImplementedError("its converter takes ESA at a fixed size only")
        shape, examples = (1, *job.shape[1:]), []

    def command(source, target):
        outputs = f"ncnnparam={target}", f"ncnnbin={target}.bin"
        return [Path(package.origin).with_name("pnnx"), source, *examples, "fp16=0", *outputs]

    graph = _converted(job, shape, ".param", command)
    net = ncnn.Net()
    net.opt.num_threads = job.threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = bfloat16
    net.opt.use_winograd_convolution = winograd
    if net.load_param(str(graph)) or net.load_model(f"{graph}.bin"):
        raise NotImplementedError("it cannot load the converted model")

    def one(picture):
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(picture))
            return np.array(extractor.extract("out0")[1])

    return _numpy_calls(job, lambda x: one(x[0])[None] if len(x) == 1 else np.stack([*map(one, x)]))


def _mnn(job):
    import MNN

    # The converter itself: its wrapper in MNN.tools uploads a log.
    convert = sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)", "-f", "ONNX"
    file = _converted(
        job, None, ".mnn", lambda onnx, to: [*convert, "--modelFile", onnx, "--MNNModel", to]
    )
    interpreter = MNN.Interpreter(str(file))
    session = interpreter.createSession({"numThread": job.threads, "precision": "high"})
    source = interpreter.getSessionInput(session)

    def run(x):
        if source.getShape() != x.shape:
            interpreter.resizeTensor(source, x.shape)
            interpreter.resizeSession(session)
        source.copyFrom(
            MNN.Tensor(x.shape, MNN.Halide_Type_Float, x, MNN.Tensor_DimensionType_Caffe)
        )
        interpreter.runSession(session)
        return interpreter.getSessionOutput(session).getNumpyData()

    return _numpy_calls(job, run)


def _peer(name, library, prepare, sixteen_bit=False, **settings):
    return Contender(name, library, partial(prepare, **settings), sixteen_bit)


PEERS = [
    _peer("OpenVINO", "openvino", _openvino, exact=True),
    _peer("ONNX Runtime", "onnxruntime", _onnx_runtime),
    _peer("torch", "torch", _torch, layout="channels_last"),
    _peer("ncnn", "ncnn", _ncnn),
    _peer("MNN", "MNN", _mnn),
    _peer("OpenVINO 16-bit", "openvino", _openvino, True, exact=False),
]
OTHER_SETTINGS = [
    _peer("torch", "torch", _torch, layout="contiguous_format"),
    _peer("ncnn", "ncnn", _ncnn, winograd=False),
    _peer("torch 16-bit", "torch", _torch, True, layout="channels_last", autocast=True),
    _peer("ncnn 16-bit", "ncnn", _ncnn, True, bfloat16=True),
]
FOR_BATCHES = [
    _peer("OpenVINO", "openvino", _openvino, exact=True, streams=True),
    _peer("OpenVINO 16-bit", "openvino", _openvino, True, exact=False, streams=True),
]
COMPILED = _peer("torch.compile", "torch", _torch, layout="channels_last", compiled=True)

HELD_TO_AVX2 = {"openvino", "torch"}
"""The others choose their kernels from the CPU's flags alone."""
