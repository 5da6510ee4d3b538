class Log(Stream):
    name = "log"

    def save(self):
        self.flush()
