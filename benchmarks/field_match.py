"""The time that `field_match` takes on an invoice of 1,000 line items, which the response gives in another order."""

import random
import time

from lenscheck.cases import Case
from lenscheck.judges.field_match import match_fields
from lenscheck.rubrics import FieldRules

ITEMS = 1_000


def main():
    dice = random.Random(0)

    def line(sku):
        count, unit = dice.randint(1, 9), dice.randint(1, 20_000) / 100
        return {"sku": sku, "name": f"Part {dice.randrange(200)}", "count": count, "unit": unit, "currency": "EUR"}

    lines = [line(f"S-{number}") for number in range(ITEMS)]
    dearer = [one | {"unit": one["unit"] + 500} for one in lines]
    for name, response, rules in [
        ("all match", lines, {}),
        ("one field of every item is wrong", dearer, {}),
        ("the same, with a tolerance", dearer, {"tolerance": {"lines[].unit": 0.01}}),
        ("every item is unrelated", [line(f"X-{number}") for number in range(ITEMS)], {}),
    ]:
        shuffled = {"lines": dice.sample(response, ITEMS)}
        case = Case(text_only=True, instruction="Extract.", response=shuffled, reference={"lines": lines})
        started = time.process_time()
        verdict = match_fields(case, FieldRules(**rules))
        print(f"{name}: {time.process_time() - started:.1f} s, {len(verdict.findings):,} findings")


if __name__ == "__main__":
    main()
