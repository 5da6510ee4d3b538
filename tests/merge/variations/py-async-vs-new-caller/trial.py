class A:
    async def run(self):
        return await self.conn.get()

    def twice(self):
        return self.run() * 2
