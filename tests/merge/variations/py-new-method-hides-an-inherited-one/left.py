class Log(Stream):
    name = "log"

    def flush(self):
        pass
