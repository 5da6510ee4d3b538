def f():
    step0()
    step1()
    step2()
    flush(queue, now)
    step3()
    step4()
    step5()
