def a(): pass

def b(): pass

if __name__ == "__main__":
    a()
