{{ whydiff.diff(ref('orders_before'), ref('orders'), key=['id']) }}
