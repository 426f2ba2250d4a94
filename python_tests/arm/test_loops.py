"""The wheel's inner multiply loops, through llvm-mca's model of an ARM core."""

import re
import subprocess

CORE, FMA_PIPES = "neoverse-n1", 2  # nearly a Cortex-A76; LLVM's own A76 has the A57's tables
ITERATIONS = 100
# Fewer sums wait for each other. No layer of more than 20 channels has so few.
LEAST_SUMS = 14


def inner_loops(listing):
    """The instructions of each loop that has no branch but its last."""
    block = []
    for address, text in re.findall(r"^ *(\w+):\s+([^<\n]+)", listing, re.MULTILINE):
        block.append((int(address, 16), text.strip()))
        if re.match(r"(b|bl|br|blr|b\.\w+|[ct]bn?z|ret)\b", text):
            target = re.search(r"0x(\w+)\s*$", text)
            if target and block[0][0] <= (start := int(target[1], 16)) <= block[-1][0]:
                yield [
                    re.sub(r"0x\w+$", ".", line) if at == block[-1][0] else line
                    for at, line in block
                    if at >= start
                ]
            block = []


def lane_products(loop):
    """For each multiply-add by a lane: its sum's register, its type and the lane."""
    return re.findall(r"fmla\s+(v\d+)\.(4s|8h), v\d+\.\w+, v\d+\.[sh]\[(\d)\]", "\n".join(loop))


def cycles(tools, loop):
    command = [tools / "emulator/bin/llvm-mca", "-mtriple=aarch64", f"-mcpu={CORE}"]
    report = subprocess.check_output(
        [*command, f"-iterations={ITERATIONS}"], input="\n".join(loop), text=True
    )
    return int(re.search(r"Total Cycles: +(\d+)", report)[1]) / ITERATIONS


def test_multiply_loops_keep_the_pipes_busy_without_spills(tools, pytestconfig):
    python = (pytestconfig.rootpath / ".python-version").read_text().strip()
    (module,) = tools.glob(f"aarch64-{python}/lib/python{python}/site-packages/_fastsr.*.so")
    command = [tools / "emulator/bin/llvm-objdump", "-d", "--no-show-raw-insn", module]
    kinds = set()
    for loop in inner_loops(subprocess.check_output(command, text=True)):
        products = lane_products(loop)
        sums, types, lanes = ({product[i] for product in products} for i in range(3))
        # Without every lane it is a tile's first step, or the last few input channels.
        if len(sums) < LEAST_SUMS or not {"0", "1"} <= lanes:
            continue
        busy = len(products) / FMA_PIPES / cycles(tools, loop)
        print(f"{len(sums)} sums of {types}: {len(products)} of {len(loop)}, {busy:.1%} busy")
        assert not [line for line in loop if re.match(r"st|.*\[(sp|x29)", line)]
        assert busy >= 0.9
        kinds |= types
    assert kinds == {"4s", "8h"}
