from fastsr.cli import main

main(prog_name="fastsr")
