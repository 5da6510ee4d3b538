class Log(Stream):
    name = "log"

    def flush(self):
        pass

    def save(self):
        self.flush()
