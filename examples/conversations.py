"""Writes the example run and chat, as Converse messages. Run: python examples/conversations.py"""

import base64
import json
from io import BytesIO
from pathlib import Path
from typing import Any

from draw import GREY, RULE, Sheet

FOLDER = Path(__file__).parent
BRAND = "#1f3a5f"

Message = dict[str, Any]


def screen(title: str, rows: list[tuple[str, str, str]]) -> Message:
    """Draws a page of the shop, and returns it as an image block. A row is a text, a price and a button."""
    sheet = Sheet(640, 360)
    sheet.pen.rectangle((0, 0, 640, 56), BRAND)
    sheet.write(24, 28, "Wrenfield Pottery", 24, colour="white")
    sheet.write(24, 96, title, 26)
    for number, (text, price, button) in enumerate(rows):
        y = 160 + 64 * number
        sheet.pen.line((24, y - 32, 616, y - 32), RULE)
        sheet.write(24, y, text, 22)
        sheet.write(430, y, price, 22, "rm", GREY)
        if button:
            sheet.pen.rounded_rectangle((460, y - 20, 616, y + 20), 6, BRAND)
            sheet.write(538, y, button, 20, "mm", "white")
    sheet.image.quantize(32).save(png := BytesIO(), "PNG", optimize=True)
    return {"image": {"format": "png", "source": {"bytes": base64.b64encode(png.getvalue()).decode()}}}


def user(text: str, *images: Message) -> Message:
    return {"role": "user", "content": [{"text": text}, *images]}


def agent(text: str) -> Message:
    return {"role": "assistant", "content": [{"text": text}]}


def step(number: int, tool: str, arguments: dict[str, str], output: str, next_screen: Message) -> list[Message]:
    call = {"toolUseId": f"call-{number}", "name": tool, "input": arguments}
    result = {"toolUseId": f"call-{number}", "content": [{"text": output}, next_screen]}
    return [
        {"role": "assistant", "content": [{"toolUse": call}]},
        {"role": "user", "content": [{"toolResult": result}]},
    ]


def run() -> dict[str, Any]:
    green, total = ("1 x Green mug", "16.50 EUR", ""), ("Total", "16.50 EUR")
    home = screen("Welcome", [("What are you looking for?", "", "Search")])
    mugs = screen("Mugs", [("Blue mug", "14.00 EUR", "Add"), ("Green mug", "16.50 EUR", "Add")])
    basket = screen("Your basket", [green, (*total, "Check out")])
    payment = screen("Payment", [("Card ending 4417", "", ""), (*total, "Pay")])
    done = screen("Order W-7302 is confirmed", [green, (*total, "")])
    return {
        "id": "order-a-mug",
        "agent": "shopper",
        "version": "1.0.0",
        "system": "You shop for the user in a browser. Never pay more than 20 EUR.",
        "messages": [
            user("Order one blue mug.", home),
            *step(1, "search", {"query": "mug"}, "The page has loaded.", mugs),
            *step(2, "click", {"button": "Add", "row": "second"}, "Clicked.", basket),
            *step(3, "click", {"button": "Check out"}, "Clicked.", payment),
            *step(4, "click", {"button": "Pay"}, "Clicked.", done),
            agent("I ordered one blue mug for 14.00 EUR. The order number is W-7302."),
        ],
    }


def chat() -> dict[str, Any]:
    return {
        "id": "cafe-expenses",
        "agent": "expense-assistant",
        "version": "1.0.0",
        "image": "images/receipt-cafe.jpg",
        "system": "Answer only from the receipt.",
        "messages": [
            user("What did I pay in total?"),
            agent("You paid 23.58 GBP."),
            user("How much of that was VAT?"),
            agent("The VAT was 4.72 GBP."),
        ],
    }


def main() -> None:
    for name, case in {"run": run(), "chat": chat()}.items():
        (FOLDER / f"{name}.jsonl").write_text(json.dumps(case) + "\n")


if __name__ == "__main__":
    main()
