const Fare = ({ price }: Props) => (
  <Card title="Fare">
    <Price value={price} />
  </Card>
);
