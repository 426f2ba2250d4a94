"""Scripts for the vendors' environments, whose pinned packages cannot live beside fastsr's.

Each runs in a scratch folder that holds model.onnx and input.npy. It leaves there the converted
model and output.npy, which is what the vendor's runtime made of that input.
"""
