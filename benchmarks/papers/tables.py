"""Our figures and the papers', as Markdown tables with one number a cell."""

from collections.abc import Iterable, Mapping, Sequence

from benchmarks.papers import published
from benchmarks.papers.compression import MOTION_GAINS, SPAN, Compression
from benchmarks.papers.measuring import TIMED_FRAMES, TIMED_SIZE
from benchmarks.papers.published import Claim
from benchmarks.papers.runs import Results
from benchmarks.papers.size import size
from benchmarks.papers.summary import Figures, by_seed, judge
from benchmarks.papers.training import Plan
from benchmarks.papers.variants import EVERY_FRAME, TOO_LARGE_TO_TRAIN, VARIANTS

HEADINGS = {
    "Dice": "Dice",
    "rv Dice": "RV Dice",
    "myocardium Dice": "Myocardium Dice",
    "lv Dice": "LV Dice",
    "spoilt Dice": "Dice, spoilt frames",
    "noise Dice": "Dice, noisy frames",
    "ghost Dice": "Dice, ghosted frames",
    "HD": "HD, mm",
    "myocardium HD": "Myocardium HD, mm",
    "myocardium roughness": "Myocardium roughness, %",
    "lv roughness": "LV roughness, %",
    "speed": "Speed, images/s",
}
DECIMALS = {"Dice": 3, "HD": 1, "roughness": 1, "speed": 0}
TMEM_FIGURES = ("Dice", "myocardium Dice", "noise Dice", "ghost Dice", "myocardium HD", "myocardium roughness")
MSU_FIGURES = ("Dice", "rv Dice", "myocardium Dice", "lv Dice", "noise Dice", "ghost Dice", "HD", "lv roughness")
COMPRESSION_RATIO = 1 / 10


def _markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def _number(value: float, figure: str, sign: str = "") -> str:
    return f"{value:{sign}.{DECIMALS[figure.split()[-1]]}f}"


def _only(names: Iterable[str], table: Figures) -> Figures:
    return {name: table[name] for name in names if name in table}


def budget_table(plan: Plan) -> str:
    patients = [len({item["truth"].patient for item in items}) for items in plan.split().values()]
    row = [*patients, plan.epochs * plan.steps_per_epoch, plan.batch_size, plan.learning_rate]
    return _markdown(["Training patients", "Held-out patients", "Steps a run", "Clips a step", "Learning rate"], [row])


def figures_table(figures: Sequence[str], table: Figures) -> str:
    """Means over the seeds."""
    rows = [
        [VARIANTS[name].title, len(row["Dice"]), *(_number(row[figure].mean(), figure) for figure in figures)]
        for name, row in table.items()
    ]
    return _markdown(["Network", "Seeds", *(HEADINGS[figure] for figure in figures)], rows)


def cost_table(table: Figures) -> str:
    speeds = [(VARIANTS[name], _number(row["speed"].mean(), "speed")) for name, row in table.items()]
    rows = []
    for variant, speed in (*speeds, (TOO_LARGE_TO_TRAIN, "")):
        parameters, multiply_adds = size(variant, True, TIMED_FRAMES, TIMED_SIZE)
        rows.append([variant.title, f"{parameters / 1e6:.2f}", f"{multiply_adds / TIMED_FRAMES / 1e6:.0f}", speed])
    return _markdown(["Network", "Parameters, M", "Multiply-adds an image, M", HEADINGS["speed"]], rows)


def claims_table(claims: Iterable[Claim], table: Figures) -> str:
    rows = []
    for claim in (claim for claim in claims if {claim.better, claim.worse} <= table.keys()):
        lead, noise, word = judge(claim, table)
        sides = f"{VARIANTS[claim.better].title} beats {VARIANTS[claim.worse].title}"
        numbers = _number(lead, claim.figure, sign="+"), _number(noise, claim.figure).replace("nan", "")
        rows.append([sides, HEADINGS[claim.figure], *numbers, word])
    return _markdown(["Claim", "Figure", "Lead", "Noise", "Our result"], rows)


def full_size_table() -> str:
    rows = []
    for name, paper in published.TMEM.items():
        parameters, multiply_adds = size(VARIANTS[name], False, *published.TMEM_CLIP)
        counts = (f"{parameters / 1e6:.2f}", paper.million_parameters, round(multiply_adds / 1e9))
        rows.append([VARIANTS[name].title, *counts, paper.billion_multiply_adds])
    counted = ["Parameters, M", "Paper's parameters, M", "Multiply-adds, G", "Paper's multiply-adds, G"]
    return _markdown(["At the paper's size", *counted], rows)


def tmem_published_table() -> str:
    rows = [
        [VARIANTS[name].title, *(f"{dice:.3f}" for dice in paper.dice), *(f"{hd:.1f}" for hd in paper.hd_pixels)]
        for name, paper in published.TMEM.items()
    ]
    return _markdown(["In the paper", "Dice, DYS", "Dice, CAP", "HD, DYS, pixels", "HD, CAP, pixels"], rows)


def msu_published_table() -> str:
    papers = {VARIANTS[name].title: paper for name, paper in published.MSU.items()} | published.MSU_NOT_REBUILT
    rows = [[title, *(f"{dice:.3f}" for dice in row.dice), row.frames_per_second] for title, row in papers.items()]
    return _markdown(["In the paper", "RV Dice", "Myocardium Dice", "LV Dice", "Dice", "Speed, frames/s"], rows)


def compression_table(kept: Compression) -> str:
    rows = [
        [MOTION_GAINS[gain], patch_size, count, f"{100 * image:.0f}", f"{100 * motion:.0f}"]
        for (patch_size, count, gain), (image, motion) in kept.items()
        if count / (patch_size**2 * SPAN) == COMPRESSION_RATIO
    ]
    return _markdown(["Sources", "n, pixels", "d", "Image kept, %", "Motion kept, %"], rows)


def all_tables(results: Results, plan: Plan, kept: Compression) -> Mapping[str, str]:
    """By the names of their markers in docs/papers.md."""
    table = {name: by_seed(runs) for name, runs in results.items()}
    tmem = _only(published.TMEM, table)
    every_frame = _only((name + EVERY_FRAME for name in published.TMEM), table)
    every_frame_claims = [
        Claim(figure, better + EVERY_FRAME, worse + EVERY_FRAME) for figure, better, worse in published.TMEM_CLAIMS
    ]
    our_forms = [name for name, variant in VARIANTS.items() if variant.bundle == "msunet"]
    msu = _only([*published.MSU, *our_forms], table)
    return {
        "full-size": full_size_table(),
        "budget": budget_table(plan),
        "tmem-published": tmem_published_table(),
        "tmem": figures_table(TMEM_FIGURES, tmem),
        "tmem-claims": claims_table(published.TMEM_CLAIMS, tmem | every_frame),
        "every-frame": figures_table(TMEM_FIGURES, every_frame),
        "every-frame-claims": claims_table(every_frame_claims, tmem | every_frame),
        "msu-published": msu_published_table(),
        "msu": figures_table(MSU_FIGURES, msu),
        "msu-claims": claims_table(published.MSU_CLAIMS, msu),
        "our-msu-claims": claims_table(published.OUR_MSU_CLAIMS, msu),
        "compression": compression_table(kept),
        "cost": cost_table(tmem | msu),
    }
