"""How to point each real host at a scripted model alone, and what its model calls each tool."""

import json
from pathlib import Path


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


class Claude:
    def connect(self, home, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def settle_in(self, home, *folders):
        projects = {str(folder): {"hasTrustDialogAccepted": True} for folder in folders}
        state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
        _write(home / ".claude.json", state | {"projects": projects})
        _write(home / ".claude/settings.json", {"enableAllProjectMcpServers": True})

    def read(self, file):
        return "Read", {"file_path": str(file)}

    def edit(self, file, old, new):
        return "Edit", {"file_path": str(file), "old_string": old, "new_string": new}

    def shell(self, command):
        return "Bash", {"command": command}

    def tool(self, name, given):
        return f"mcp__interlock__{name}", given


class Codex:
    def connect(self, home, url):
        _write(
            home / ".codex/config.toml",
            'model = "gpt-5.5"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[feedback]\nenabled = false\n[features]\nplugins = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\nenv_key = "DUMMY_KEY"\n'
            "request_max_retries = 0\nstream_max_retries = 0\n",
        )
        return {"DUMMY_KEY": "dummy"}

    def settle_in(self, home, *folders):
        settings = home / ".codex/config.toml"
        trusted = "".join(f'[projects."{folder}"]\ntrust_level = "trusted"\n' for folder in folders)
        settings.write_text(
            settings.read_text().replace("gpt-5.5", "scripted") + trusted
        )  # or it offers a newer

    def read(self, file):
        return self.shell(f"cat {file.name}")

    def edit(self, file, old, new):
        lines = [*(f"-{line}" for line in old.split("\n")), *(f"+{line}" for line in new.split("\n"))]
        patch = ["*** Begin Patch", f"*** Update File: {file.name}", "@@", *lines, "*** End Patch", ""]
        return "apply_patch", "\n".join(patch)

    def shell(self, command):
        return "exec_command", {"cmd": command, "yield_time_ms": 30_000}

    def tool(self, name, given):
        return f"mcp__interlock.{name}", given


class Gemini:
    def connect(self, home, url):
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},
        }
        _write(home / ".gemini/settings.json", settings)
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def settle_in(self, home, *folders):
        _write(home / ".gemini/trustedFolders.json", dict.fromkeys(map(str, folders), "TRUST_FOLDER"))

    def read(self, file):
        return "read_file", {"file_path": str(file)}

    def edit(self, file, old, new):
        given = {"file_path": file.name, "old_string": old, "new_string": new}
        return "replace", given | {"instruction": "Change it."}

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def tool(self, name, given):
        return f"mcp_interlock_{name}", given


class Copilot:
    def connect(self, home, url):
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "scripted",
        }

    def settle_in(self, home, *folders):
        _write(home / ".copilot/config.json", {"trustedFolders": list(map(str, folders))})

    def read(self, file):
        return "view", {"path": str(file)}

    def edit(self, file, old, new):
        return "edit", {"path": str(file), "old_str": old, "new_str": new}

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it."}

    def tool(self, name, given):
        return f"interlock-{name}", given


class OpenCode:
    def connect(self, home, url):
        model = {"name": "scripted", "cost": {"input": 10, "output": 100}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        }
        settings = {"model": "local/scripted", "autoupdate": False, "share": "disabled"}
        settings["provider"] = {"local": provider | {"models": {"scripted": model}}}
        _write(Path(home, ".config/opencode/opencode.json"), settings)
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        # It installs a package for plugins' authors, and would retry for a minute.
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}

    def settle_in(self, home, *folders):
        """It asks nothing on first use."""

    def read(self, file):
        return "read", {"filePath": str(file)}

    def edit(self, file, old, new):
        return "edit", {"filePath": str(file), "oldString": old, "newString": new}

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it."}

    def tool(self, name, given):
        return f"interlock_{name}", given


REAL = {
    "claude": Claude(),
    "codex": Codex(),
    "gemini": Gemini(),
    "copilot": Copilot(),
    "opencode": OpenCode(),
}
