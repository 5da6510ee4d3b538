def a(): pass

if __name__ == "__main__":
    a()
