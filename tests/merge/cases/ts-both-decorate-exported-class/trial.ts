@Auth()
@Cache()
export class A {}
