"""A contract for import-linter, whose wildcards cannot match a leading underscore."""

from importlinter import Contract, ContractCheck, fields, output


class PrivateModules(Contract):
    """No package imports a module of another with an underscore in its path, but for `shared`."""

    shared = fields.ListField(subfield=fields.StringField())
    exempt = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        def package(module):
            return ".".join(module.split(".")[:2])

        breaches = [
            f"{importer} -> {module}"
            for module in sorted(graph.modules)
            if "._" in module and package(module) not in self.shared
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if package(importer) != package(module) and importer not in self.exempt
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach, bold=False)
