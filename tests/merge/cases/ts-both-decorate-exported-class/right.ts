@Cache()
export class A {}
