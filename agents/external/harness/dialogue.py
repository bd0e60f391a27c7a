"""A harness speaks as a guest does, and its files are saved as an episode's last effect."""

from ....engine.log.events import Saved
from ....engine.log.journal import Request
from ....engine.log.usage import CallCost
from ...models.wire.base import Text
from ..guests import GuestDialogue
from .player import Player


class HarnessDialogue(GuestDialogue):
    def _costs(self) -> list[CallCost]:
        assert isinstance(self._guest, Player)
        return self._guest.calls.uncounted()

    async def close(self, last: Text) -> None:
        stream, seat, player = self._assignment.stream, self._assignment.seat, self._guest
        if stream.place.purpose != "play":
            return await super().close(last)

        async def perform(request: Request) -> Saved:
            assert isinstance(player, Player)
            await GuestDialogue.close(self, last)
            files = player.home.save()
            return request.answered(Saved, files=files, costs=self._costs())

        await stream.effect(seat, [], "".join(last).encode(), perform)
        return None
