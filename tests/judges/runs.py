"""Runs of a browser agent, as Converse messages."""

from tests.media.pages import page, saved


def screen(number):
    return saved(page((80, 60), mark=(number, 0, 0)))


def image(number):
    return {"image": {"format": "png", "source": {"bytes": screen(number)}}}


def run(steps, screens=None, answer="The mug is ordered.", **fields):
    """Each step but the last clicks and gets a screenshot. After `screens` of them, they repeat."""
    messages = [{"role": "user", "content": [{"text": "Order a blue mug."}, image(0)]}]
    for step in range(1, steps):
        call = {"toolUseId": f"t{step}", "name": "click", "input": {"target": f"button-{step}"}}
        result = {"toolUseId": f"t{step}", "content": [{"text": "clicked"}, image(step % (screens or steps))]}
        messages.append({"role": "assistant", "content": [{"toolUse": call}]})
        messages.append({"role": "user", "content": [{"toolResult": result}]})
    messages.append({"role": "assistant", "content": [{"text": answer}]})
    return {"system": "Never pay over 20 EUR.", "messages": messages, **fields}


def text_of(call):
    return "\n".join(block.get("text", "") for block in call.request["messages"][0]["content"])
