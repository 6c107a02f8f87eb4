"""API keys."""

from .endpoint import Time, route
from .operations import M, operation
from .records import Key, NewKey, Role, Scope, decode, decode_all
from .transport import Remote

# Inside the class, `list` is a method.
KeyList = list[Key]


class Keys(Remote[M]):
    @operation
    async def list(self) -> KeyList:
        """Those that the caller may revoke, oldest first."""
        reply = await self._transport.call("GET", "/v1/keys")
        return decode_all(Key, reply["keys"])

    @operation
    async def create(
        self,
        *,
        name: str | None = None,
        scope: Scope | None = None,
        email: str | None = None,
        role: Role | None = None,
        workspace: str | None = None,
        operator: bool | None = None,
        expires_at: Time | None = None,
    ) -> NewKey:
        """The member and the workspace default to the caller's, and are made if they are new."""
        body = {
            "name": name,
            "scope": scope,
            "email": email,
            "role": role,
            "workspace": workspace,
            "operator": operator,
            "expires_at": expires_at,
        }
        return decode(NewKey, await self._transport.call("POST", "/v1/keys", body))

    @operation
    async def revoke(self, key_id: str) -> None:
        """Also ends the key's connections."""
        await self._transport.call("DELETE", route("keys", key_id))
