"""The lines that benchmarks print. run.sh gathers those that end in MISSED."""


def show(what: str, measured: str, target: str = "", met: bool | None = None) -> None:
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{what:<44} {measured:<44} {target:<16} {verdict}".rstrip(), flush=True)
