"""A real Strands agent that clicks through screens, and the script that makes the stand-in play its model."""

import io

from PIL import Image

from tests.standin.server import Reply

MODEL = "global.anthropic.claude-sonnet-4-6"


def screen(number=0):
    Image.new("RGB", (64, 48), (200, number * 20, 0)).save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


def image_block(number=0):
    return {"image": {"format": "png", "source": {"bytes": screen(number)}}}


def browser_agent(**options):
    from strands import Agent, tool
    from strands.models import BedrockModel

    @tool
    def click(button: int) -> dict:
        """Clicks a button and returns the screen."""
        return {"status": "success", "content": [image_block(button)]}

    model = BedrockModel(model_id=MODEL, max_tokens=1000)
    return Agent(model=model, tools=[click], system_prompt="Shop carefully.", callback_handler=None, **options)


def browse(steps):
    """Clicks `steps` times and then answers. A judge gets the stand-in's usual verdict."""
    buttons = iter(range(steps))

    def script(call):
        if call.rubrics:
            return None
        if (button := next(buttons, None)) is None:
            return Reply.raw([{"text": "Bought."}])
        use = {"toolUseId": f"use{button}", "name": "click", "input": {"button": button}}
        return Reply.raw([{"toolUse": use}], "tool_use")

    return script
