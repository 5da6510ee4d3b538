def f():
    step0()
    step1()
    step2()
    step3()
    step4()
    step5()
    flush(queue, now)
