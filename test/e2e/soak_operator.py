"""The soak's operator, who changes the cluster and remembers what was acknowledged."""

import itertools

KINDS = ["rollouts", "scalings", "changes of tenants", "changes of endpoints"]
MOST_GUESTS = {"tenants": 20, "endpoints": 1}


class Operator:
    def __init__(self, guest_endpoint, draw):
        self.guest_endpoint = guest_endpoint
        self.draw = draw
        self.version = 0
        self.losses = []
        # By the last acknowledged change to each. One whose last change is in doubt is left out.
        self.is_there = {"tenants": {}, "endpoints": {}}
        self.ranges = {}
        self._serials = itertools.count()

    def operate(self, node):
        serial = next(self._serials)
        if serial % 20 == 0:
            endpoint = self.draw.choice(["chat", "split", "iris"])
            kind, is_done = "rollouts", self._change(node, "POST", f"endpoints/{endpoint}/restart")
        elif serial % 10 == 5:
            kind, is_done = "scalings", self._scale(node)
        else:
            things = "endpoints" if serial % 10 == 8 else "tenants"
            kind, is_done = f"changes of {things}", self._make_or_delete(node, things, serial)
        return f"{kind} acknowledged" if is_done else "changes refused"

    def has_everything(self, node):
        for things, wanted in self.is_there.items():
            names = {each["name"] for each in node.list(things)}
            if any((name in names) != is_there for name, is_there in wanted.items()):
                return False
        found = {name: node.list(f"endpoints/{name}")["replicas"] for name in self.ranges}
        return found == self.ranges

    def _change(self, node, method, path, body=None):
        """A state that has lost a change numbers the next as it did that one."""
        reply = node.admin(method, path, body)
        if reply.status >= 300:
            # A node may still list what another has just deleted.
            is_gone = method == "DELETE" and reply.status == 404
            assert is_gone or reply.status in (409, 503), reply.body
            return False
        outcome = reply.json()
        if outcome["version"] < self.version + bool(outcome["changes"]):
            self.losses.append(f"after version {self.version}: {outcome}")
        self.version = outcome["version"]
        return True

    def _scale(self, node):
        name = self.draw.choice(["chat", "iris"])
        size = {"min": self.draw.choice([2, 3]), "max": self.draw.choice([4, 5])}
        self.ranges.pop(name, None)
        if is_done := self._change(node, "POST", f"endpoints/{name}/scale", {"replicas": size}):
            self.ranges[name] = size
        return is_done

    def _make_or_delete(self, node, things, serial):
        known = self.is_there[things]
        # With those whose last change is in doubt, which would otherwise pile up.
        there = [each["name"] for each in node.list(things) if each["name"].startswith("guest-")]
        is_made = len(there) < MOST_GUESTS[things]
        name = f"guest-{serial}" if is_made else there[0]
        body = self.guest_endpoint if is_made and things == "endpoints" else None
        known.pop(name, None)
        if is_done := self._change(node, "PUT" if is_made else "DELETE", f"{things}/{name}", body):
            known[name] = is_made
        return is_done
