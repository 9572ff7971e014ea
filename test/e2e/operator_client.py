"""Calls the admin API of a server or a node."""

from harness import ADMIN_TOKEN, bearer, wait_until


class Operator:
    def __init__(self, server, token=ADMIN_TOKEN):
        self.server = server
        self.token = token

    def ask(self, method, path, body=None, headers=None):
        headers = bearer(self.token) | (headers or {})
        return self.server.request(method, f"/admin/v1/{path}", body, headers)

    def do(self, method, path, body=None, headers=None, status=200):
        reply = self.ask(method, path, body, headers)
        assert reply.status == status, reply.body
        return reply.json()

    def get(self, path):
        return self.do("GET", path)

    def names(self, path):
        return [each["name"] for each in self.get(path)]

    def refusal(self, status, method, path, body=None, headers=None):
        return self.do(method, path, body, headers, status)["error"]

    def with_token(self, name, role):
        made = self.do("POST", "tokens", {"name": name, "role": role}, status=201)
        return Operator(self.server, made["token"])

    def wait_for_event(self, query):
        return wait_until(lambda: self.get(f"events?{query}"), f"there is an event {query}")[-1]

    def wait_for_endpoint(self, name, **fields):
        def matching():
            wanted = (fields | {"name": name}).items()
            return [each for each in self.get("endpoints") if wanted <= each.items()]

        return wait_until(matching, f"endpoint {name} has {fields}")[0]
