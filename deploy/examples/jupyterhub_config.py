"""Has JupyterHub take the gateway's word on who is signed in. See docs/apps.md.

It checks the gateway's signed assertion and not X-Forwarded-User, since users' own
code runs beside the hub and could send that header.
"""

import asyncio
from urllib.parse import quote

import jwt
from jupyterhub.auth import Authenticator
from jupyterhub.handlers import BaseHandler

GATEWAY = "https://apps.example.com"  # its --url
SERVICE = "jupyterhub/proxy-public"  # the one that is annotated

keys = jwt.PyJWKClient(GATEWAY + "/_oauth/jwks")


class GatewayLogin(BaseHandler):
    async def get(self):
        if "X-Assertion" not in self.request.headers:
            self.redirect("/_oauth/start?rd=" + quote(self.request.uri, safe=""))
        elif user := await self.login_user():
            self.redirect(self.get_next_url(user))
        else:
            self.send_error(403)


class GatewayAuthenticator(Authenticator):
    def get_handlers(self, app):
        return [("/login", GatewayLogin)]

    async def authenticate(self, handler, data):
        assertion = handler.request.headers.get("X-Assertion", "")
        try:
            key = await asyncio.to_thread(keys.get_signing_key_from_jwt, assertion)
            claims = jwt.decode(assertion, key.key, ["ES256"], issuer=GATEWAY, audience=SERVICE)
        except jwt.PyJWTError as error:
            self.log.warning("the gateway's assertion was refused: %s", error)
            return None
        return claims["preferred_username"] or None


c.JupyterHub.authenticator_class = GatewayAuthenticator
c.Authenticator.allow_all = True  # the gateway's --allow- flags have decided
