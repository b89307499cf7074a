"""An MCP server with an OAuth sign-in, from the official SDK. It consents to everything at once.

Each refresh token is good for one use, and ends the access token before it. Files in its folder steer it:
`revoked` ends the access tokens, and `expired` the refresh tokens too. It adds a line to `refreshes` for each.
"""

import secrets
import socket
import time
from pathlib import Path

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken

listener = socket.create_server(("127.0.0.1", 0))
base = f"http://127.0.0.1:{listener.getsockname()[1]}"


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self) -> None:
        self.clients: dict[str, Client] = {}
        self.refreshes = 0
        self.code: AuthorizationCode | None = None
        self.access: AccessToken | None = None
        self.refresh: RefreshToken | None = None

    async def get_client(self, client_id: str) -> Client | None:
        return self.clients.get(client_id)

    async def register_client(self, client_info: Client) -> None:
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        self.code = AuthorizationCode(
            code=secrets.token_hex(),
            expires_at=time.time() + 60,
            client_id=client.client_id,
            **params.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(str(params.redirect_uri), code=self.code.code, state=params.state)

    async def load_authorization_code(self, client: Client, authorization_code: str) -> AuthorizationCode | None:
        return self.code if self.code and self.code.code == authorization_code else None

    async def exchange_authorization_code(self, client: Client, authorization_code: AuthorizationCode) -> OAuthToken:
        Path("expired").unlink(missing_ok=True)
        return self.issue(client, authorization_code.scopes, authorization_code.resource)

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        is_good = self.refresh and self.refresh.token == refresh_token and not Path("expired").exists()
        return self.refresh if is_good else None

    async def exchange_refresh_token(self, client: Client, refresh_token: RefreshToken, scopes: list[str]) -> OAuthToken:
        self.refreshes += 1
        Path("refreshes").write_text("refresh\n" * self.refreshes)
        return self.issue(client, scopes, refresh_token.resource)

    async def load_access_token(self, token: str) -> AccessToken | None:
        is_ended = Path("revoked").exists() or Path("expired").exists()
        return self.access if self.access and self.access.token == token and not is_ended else None

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        self.access = self.refresh = None

    def issue(self, client: Client, scopes: list[str], resource: str | None) -> OAuthToken:
        Path("revoked").unlink(missing_ok=True)
        owner = client.client_id
        self.access = AccessToken(token=f"access-{secrets.token_hex()}", client_id=owner, scopes=scopes, resource=resource)
        self.refresh = RefreshToken(token=secrets.token_hex(), client_id=owner, scopes=scopes, resource=resource)
        return OAuthToken(access_token=self.access.token, refresh_token=self.refresh.token, expires_in=3600)


settings = AuthSettings.model_validate({
    "issuer_url": base,
    "resource_server_url": f"{base}/mcp",
    "validate_token_resource": True,
    "required_scopes": ["notes"],
    "client_registration_options": ClientRegistrationOptions(enabled=True, valid_scopes=["notes"]),
})
server = MCPServer("hosted", auth_server_provider=Provider(), auth=settings)


@server.tool(structured_output=False)
def whoami() -> str:
    token = get_access_token()
    return f"you sent {token and token.token}"


@server.tool(structured_output=False)
def revoke() -> str:
    Path("revoked").touch()
    return "revoked"


Path("address").write_text(f"{base}/mcp")
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
