struct A<T>(T);
